//! How much memory a statement comes to, judged before it is parsed.

use std::io::Cursor;

/// With its match and its line in a preview.
const BYTES_PER_ROW: usize = 450;
/// The text is held as it came, decoded, and in cells.
const COPIES: usize = 4;
/// In a format that has no line for each row.
const LEAST_ROW_BYTES: usize = 50;

pub fn parsed_bytes(source: &[u8]) -> usize {
    let unzipped = source.starts_with(b"PK").then(|| zip::ZipArchive::new(Cursor::new(source)).ok()).flatten();
    let bytes = match unzipped.map(|archive| archive.decompressed_size()) {
        // An archive that does not say is given the most that it may have.
        Some(stated) => stated.map_or(super::MAX_FILE_BYTES, |size| size.min(super::MAX_FILE_BYTES as u128) as usize),
        None => source.len(),
    };
    let count = |wanted| source.iter().filter(|&&byte| byte == wanted).count();
    let rows = count(b'\n').max(count(b'\r')).max(bytes / LEAST_ROW_BYTES);
    bytes * COPIES + rows * BYTES_PER_ROW
}
