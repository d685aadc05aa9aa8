//! Text encodings, as editors and PowerShell write them.

/// How a file was stored, so that it can be written back the same way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    Utf8,
    Utf8WithMark,
    Utf16 { big_endian: bool },
}

impl Encoding {
    pub fn encode(self, text: &str) -> Vec<u8> {
        let marked = || format!("\u{feff}{text}");
        match self {
            Self::Utf8 => text.into(),
            Self::Utf8WithMark => marked().into(),
            Self::Utf16 { big_endian: true } => {
                marked().encode_utf16().flat_map(u16::to_be_bytes).collect()
            }
            Self::Utf16 { big_endian: false } => {
                marked().encode_utf16().flat_map(u16::to_le_bytes).collect()
            }
        }
    }
}

/// Why bytes are not text, and the line on which they stop being so.
#[derive(Debug)]
pub struct NotText {
    pub line: usize,
    pub cause: &'static str,
}

impl NotText {
    fn after(text: &str, cause: &'static str) -> Self {
        let line = text.matches('\n').count() + 1;
        Self { line, cause }
    }
}

/// The text without its byte order mark.
pub fn decode(bytes: &[u8]) -> Result<(String, Encoding), NotText> {
    let encoding = match bytes {
        [0xFF, 0xFE, ..] | [1..=127, 0, ..] => Encoding::Utf16 { big_endian: false },
        [0xFE, 0xFF, ..] | [0, 1..=127, ..] => Encoding::Utf16 { big_endian: true },
        [0xEF, 0xBB, 0xBF, ..] => Encoding::Utf8WithMark,
        _ => Encoding::Utf8,
    };
    let decoded = match encoding {
        Encoding::Utf16 { big_endian: true } => utf16(bytes, u16::from_be_bytes),
        Encoding::Utf16 { big_endian: false } => utf16(bytes, u16::from_le_bytes),
        Encoding::Utf8 | Encoding::Utf8WithMark => utf8(bytes),
    };
    let text = decoded.map_err(|valid| {
        NotText::after(
            &valid,
            "this is not UTF-8 or UTF-16 text; save the file as UTF-8",
        )
    })?;
    if let Some(nul) = text.find('\0') {
        return Err(NotText::after(
            &text[..nul],
            "this is not text: it holds a NUL byte",
        ));
    }
    // Files that were joined keep their marks.
    let mut text = text
        .trim_start_matches('\u{feff}')
        .replace("\n\u{feff}", "\n");
    // The classic Mac OS ended lines with a bare CR.
    if !text.contains('\n') {
        text = text.replace('\r', "\n");
    }
    Ok((text, encoding))
}

/// On failure, the text before the fault.
fn utf8(bytes: &[u8]) -> Result<String, String> {
    str::from_utf8(bytes)
        .map(String::from)
        .map_err(|error| String::from_utf8_lossy(&bytes[..error.valid_up_to()]).into())
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, odd_byte) = bytes.as_chunks();
    let mut text = String::new();
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        let Ok(character) = decoded else {
            return Err(text);
        };
        text.push(character);
    }
    if odd_byte.is_empty() {
        Ok(text)
    } else {
        Err(text)
    }
}
