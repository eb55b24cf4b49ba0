//! Reads names and descriptions as words.

/// The start of a text, which says what it is about; the rest often mentions everything else.
pub(crate) fn opening(text: &str) -> &str {
    let text = text.trim_start();
    &text[..text.floor_char_boundary(200)]
}

pub(crate) fn mentions(text: &str, vocabulary: &[&str]) -> bool {
    words(text)
        .iter()
        .any(|word| vocabulary.contains(&word.as_str()))
}

/// Splits prose, `snake_case` and `camelCase` into lower-case words.
pub(crate) fn words(text: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(text.len());
    let mut after_lower = false;
    for c in text.chars() {
        if c.is_uppercase() && after_lower {
            spaced.push(' ');
        }
        after_lower = c.is_lowercase();
        spaced.push(if c.is_alphanumeric() {
            c.to_ascii_lowercase()
        } else {
            ' '
        });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}
