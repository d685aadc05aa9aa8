//! Text in UTF-8, or in the encoding that its byte order mark names.

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

/// How a file was stored, so that it can be written back the same way.
#[derive(Clone, Copy, Debug, Default)]
pub struct Encoding {
    by_mark: Option<&'static encoding_rs::Encoding>,
}

impl Encoding {
    /// encoding_rs reads UTF-16, but does not write it.
    pub fn encode(self, text: &str) -> Vec<u8> {
        let Some(encoding) = self.by_mark else {
            return text.into();
        };
        let marked = format!("\u{feff}{text}");
        if encoding == UTF_16BE {
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else if encoding == UTF_16LE {
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else {
            marked.into()
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("this is not UTF-8 text, or UTF-16 with a byte order mark; save the file as UTF-8")]
pub struct NotText {
    pub line: usize,
}

/// The text without its byte order mark.
pub fn decode(bytes: &[u8]) -> Result<(String, Encoding), NotText> {
    let (text, _, is_malformed) = UTF_8.decode(bytes);
    let is_fault = |letter| letter == '\0' || letter == char::REPLACEMENT_CHARACTER;
    if is_malformed || text.contains('\0') {
        let line = text
            .split('\n')
            .take_while(|line| !line.contains(is_fault))
            .count()
            + 1;
        return Err(NotText { line });
    }
    // Files that were joined keep their marks.
    let mut text = text.replace("\n\u{feff}", "\n");
    // YAML takes a bare CR as the end of a line too.
    if !text.contains('\n') {
        text = text.replace('\r', "\n");
    }
    let by_mark = encoding_rs::Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
    Ok((text, Encoding { by_mark }))
}
