//! Which of a benchmark's tables its command line asks for.

/// With none named, all are wanted. Cargo passes flags of its own, which name none.
pub fn is_wanted(table: &str) -> bool {
    let named: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    named.is_empty() || named.iter().any(|name| name == table)
}
