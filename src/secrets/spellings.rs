//! Taking secrets out of a text, whether they are plain, escaped as in JSON, or percent-encoded.

use super::redact::HIDDEN;

/// Enough for JSON in a string of JSON in a string.
const MAX_BACKSLASHES: usize = 7;

pub fn without<'a>(text: &str, secrets: impl IntoIterator<Item = &'a str>) -> String {
    let secrets: Vec<&str> = secrets.into_iter().filter(|secret| !secret.is_empty()).collect();
    let (mut clean, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(first) = rest.chars().next() {
        let afters = secrets
            .iter()
            .filter_map(|secret| rest.strip_prefix(secret).or_else(|| secret.chars().try_fold(rest, after_character)));
        rest = match afters.min_by_key(|after| after.len()) {
            Some(after) => {
                clean += HIDDEN;
                after
            }
            None => {
                clean.push(first);
                &rest[first.len_utf8()..]
            }
        };
    }
    clean
}

/// What follows this character, if the text begins with it in any spelling.
fn after_character(text: &str, wanted: char) -> Option<&str> {
    let escaped = match text.as_bytes().first()? {
        b'%' => wanted.encode_utf8(&mut [0; 4]).bytes().try_fold(text, |text, byte| {
            let digits = text.strip_prefix('%')?;
            after_hex(digits, 2, byte.into()).or_else(|| after_hex(digits.strip_prefix("25")?, 2, byte.into()))
        }),
        b'\\' => after_json_escape(text, wanted),
        b'+' if wanted == ' ' => Some(&text[1..]),
        _ => None,
    };
    escaped.or_else(|| text.strip_prefix(wanted))
}

fn after_json_escape(text: &str, wanted: char) -> Option<&str> {
    let by_number = |text, &unit: &u16| after_hex(after_backslashes(text)?.strip_prefix('u')?, 4, unit);
    wanted.encode_utf16(&mut [0; 2]).iter().try_fold(text, by_number).or_else(|| match wanted {
        '\\' => text.strip_prefix(r"\\"),
        '\t' => after_backslashes(text)?.strip_prefix('t'),
        '/' | '"' => after_backslashes(text)?.strip_prefix(wanted),
        _ => None,
    })
}

fn after_backslashes(text: &str) -> Option<&str> {
    let count = text.bytes().take(MAX_BACKSLASHES).take_while(|&byte| byte == b'\\').count();
    (count > 0).then(|| &text[count..])
}

fn after_hex(text: &str, digits: usize, wanted: u16) -> Option<&str> {
    let (number, after) = text.split_at_checked(digits)?;
    (u16::from_str_radix(number, 16) == Ok(wanted)).then_some(after)
}

#[cfg(test)]
mod tests {
    use super::without;

    #[test]
    fn every_spelling_goes_and_the_rest_stays() {
        let spellings =
            ["/a+b ñ=", r"\/a\u002Bb \u00f1=", r"\\\/a\\u002bb ñ=", "%2Fa%2Bb%20%C3%B1%3D", "%252fa%2bb+ñ="];
        for spelling in spellings {
            let text = format!(r#"{{"{spelling}":"é\/{spelling}%"}}"#);
            assert_eq!(without(&text, ["/a+b", "/a+b ñ=", ""]), r#"{"[secret]":"é\/[secret]%"}"#, "{spelling}");
        }
        assert_eq!(without(r#"a\"b\\c 5%25"#, [r#"a"b\c"#, "5%25"]), "[secret] [secret]");
    }
}
