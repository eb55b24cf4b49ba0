//! The inbox's logic, as plain functions of one transaction. It is the same for both databases.

mod commands;
mod decide;
mod leases;
mod lists;
mod live;
mod phases;
mod questions;
mod rows;
mod runs;
mod settings;

use sayso_protocol::Time;

pub(crate) use self::commands::Capacity;
pub(crate) use self::leases::{Claim, Lease, Taker};
pub(crate) use self::live::Update;
pub(crate) use self::phases::{Known, Progress, StoredReply};
pub(crate) use self::questions::{Ask, Ruled};
pub(crate) use self::rows::RunRow;
pub(crate) use self::runs::Ending;
use crate::db::{Row, Sql, Value, schema};
use crate::error::{Error, Result};

/// An open transaction.
pub(crate) struct Tx<'a> {
    sql: &'a mut dyn Sql,
    /// One reading of the clock for each command.
    now: Time,
    /// The last sequence number given out. Rows take their keys from it too.
    pub(crate) sequence: i64,
    /// The conversations and runs that have new events.
    pub(crate) touched: Vec<i64>,
    /// A run has become ready, or a worker has become free.
    pub(crate) has_work: bool,
    /// The database's first error. Nothing more is sent after it: SQLite may have rolled back by
    /// itself, and would commit each later statement alone.
    broken: Option<Error>,
}

impl<'a> Tx<'a> {
    pub(crate) fn new(sql: &'a mut dyn Sql) -> Result<Self> {
        let sequence = schema::sequence(sql)?;
        Ok(Self {
            sql,
            now: now(),
            sequence,
            touched: Vec::new(),
            has_work: false,
            broken: None,
        })
    }

    /// Runs one command of a batch. If it fails it leaves no trace, and the others go on.
    pub(crate) fn atomically<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let before = (self.sequence, self.touched.len());
        self.now = now();
        self.execute("SAVEPOINT command", Vec::new())?;
        let result = work(self);
        if result.is_err() {
            self.execute("ROLLBACK TO command", Vec::new())?;
            self.sequence = before.0;
            self.touched.truncate(before.1);
        }
        self.execute("RELEASE command", Vec::new())?;
        result
    }

    pub(crate) fn check_unbroken(&self) -> Result<()> {
        self.broken.clone().map_or(Ok(()), Err)
    }

    pub(crate) fn query(&mut self, sql: &str, params: Vec<Value>) -> Result<Vec<Row>> {
        self.check_unbroken()?;
        self.sql
            .query(sql, params)
            .inspect_err(|error| self.broken = Some(error.clone()))
    }

    pub(crate) fn execute(&mut self, sql: &str, params: Vec<Value>) -> Result<()> {
        self.check_unbroken()?;
        self.sql
            .execute(sql, params)
            .inspect_err(|error| self.broken = Some(error.clone()))
    }

    /// The first column of each row.
    pub(crate) fn keys(&mut self, sql: &str, params: Vec<Value>) -> Result<Vec<i64>> {
        self.query(sql, params)?
            .iter()
            .map(|row| row.int(0))
            .collect()
    }

    pub(crate) fn head(&self) -> u64 {
        self.sequence.cast_unsigned()
    }

    fn next_key(&mut self) -> i64 {
        self.sequence += 1;
        self.sequence
    }

    fn millis_after(&self, wait: std::time::Duration) -> i64 {
        self.now
            .unix_millis()
            .saturating_add(wait.as_millis().try_into().unwrap_or(i64::MAX))
    }
}

pub(crate) fn now() -> Time {
    let since_epoch = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    Time::from_unix_millis(since_epoch.as_millis().try_into().unwrap_or(i64::MAX))
}
