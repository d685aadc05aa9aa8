//! Takes large values out of a JSON text, by its quotes and brackets alone.
//!
//! Most of a review is never read, or is needed as text. serde_json's `RawValue` scans such a value twice at each
//! level that holds it, which is half of a request's CPU.

/// The values at `paths`, unless they are null, and the text with `null` in their places.
///
/// The values are not validated. Where the text cannot be walked the rest is left as it is, for a parser to find the fault.
pub fn lift<'a, const N: usize>(
    text: &'a str,
    paths: [&[&str]; N],
) -> (String, [Option<&'a str>; N]) {
    let (mut rest, mut copied, mut lifted) = (String::new(), 0, [None; N]);
    let mut take = |index: usize, start: usize, end: usize| {
        rest.extend([&text[copied..start], "null"]);
        copied = end;
        lifted[index] = Some(text[start..end].trim_ascii()).filter(|value| *value != "null");
    };
    walk(text, 0, &mut Vec::new(), &paths, &mut take);
    (rest + &text[copied..], lifted)
}

/// Walks the value that the keys in `path` lead to, and returns where it ends.
fn walk<'a>(
    text: &'a str,
    start: usize,
    path: &mut Vec<&'a str>,
    wanted: &[&[&str]],
    take: &mut dyn FnMut(usize, usize, usize),
) -> Option<usize> {
    let bytes = text.as_bytes();
    if let Some(index) = wanted.iter().position(|wanted| wanted == path) {
        return value_end(bytes, start).inspect(|end| take(index, start, *end));
    }
    let mut at = bytes.len() - bytes[start..].trim_ascii_start().len();
    if bytes.get(at) != Some(&b'{') || !wanted.iter().any(|wanted| wanted.starts_with(path)) {
        return value_end(bytes, start);
    }
    while matches!(bytes.get(at)?, b'{' | b',') {
        let key = at + 1;
        at = value_end(bytes, key)?;
        if bytes[at] == b':' {
            path.push(text[key..at].trim_ascii().trim_matches('"'));
            at = walk(text, at + 1, path, wanted, take)?;
            path.pop();
        }
    }
    value_end(bytes, at + 1)
}

/// The position of the comma, colon or closing bracket that follows the value at `at`.
fn value_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    let mut depth = 0_usize;
    loop {
        match bytes.get(at)? {
            b'"' => at = closing_quote(bytes, at + 1)?,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth > 0 => depth -= 1,
            b'}' | b']' | b',' | b':' if depth == 0 => return Some(at),
            _ => {}
        }
        at += 1;
    }
}

fn closing_quote(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)?;
        match bytes[at] {
            b'"' => return Some(at),
            _ => at += 2,
        }
    }
}
