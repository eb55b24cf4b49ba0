//! Files that only their user can read.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use tempfile::NamedTempFile;

/// Makes the folder if need be, and a file in it that is gone when it is dropped.
pub(crate) fn scratch_in(folder: &Path) -> io::Result<NamedTempFile> {
    make_folder(folder)?;
    NamedTempFile::new_in(folder)
}

/// Writes a new file, whole or not at all. An existing one is left as it is.
pub(crate) fn create(path: &Path, contents: &str) -> io::Result<()> {
    written(path, contents)?.persist_noclobber(path)?;
    Ok(())
}

pub(crate) fn replace(path: &Path, contents: &str) -> io::Result<()> {
    written(path, contents)?.persist(path)?;
    Ok(())
}

pub(crate) fn append_to(path: &Path) -> io::Result<File> {
    make_folder(folder_of(path))?;
    OpenOptions::new()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)
}

fn written(path: &Path, contents: &str) -> io::Result<NamedTempFile> {
    let mut file = scratch_in(folder_of(path))?;
    file.write_all(contents.as_bytes())?;
    Ok(file)
}

fn make_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
