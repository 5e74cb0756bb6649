//! Looks into a `backend_config`. That is JSON, which older versions of XLA print inside a string, with its
//! quotes escaped. A protobuf's 64-bit integers are in quotes too, so all quotes are passed over.

fn is_padding(byte: u8) -> bool {
    matches!(byte, b'"' | b'\\') || byte.is_ascii_whitespace()
}

fn trimmed(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|&&byte| is_padding(byte)).count()..]
}

/// What follows `key`, which old versions write in camel case.
fn after_key<'a>(mut text: &'a [u8], key: &str) -> Option<&'a [u8]> {
    for letter in key.bytes().filter(|&letter| letter != b'_') {
        text = text.strip_prefix(b"_").unwrap_or(text);
        text = text.split_first().filter(|(first, _)| first.to_ascii_lowercase() == letter)?.1;
    }
    Some(text)
}

/// The value of the first member named `key`, at any depth, and all that follows it.
pub fn member<'a>(config: &'a [u8], key: &str) -> Option<&'a [u8]> {
    let mut starts = (1..config.len()).filter(|&at| matches!(config[at - 1], b'"' | b'{' | b',' | b' '));
    starts.find_map(|at| trimmed(after_key(&config[at..], key)?).strip_prefix(b":")).map(trimmed)
}

/// A number, a name or a truth value.
pub fn word<'a>(config: &'a [u8], key: &str) -> Option<&'a [u8]> {
    member(config, key)?.split(|&byte| is_padding(byte) || matches!(byte, b',' | b'}')).next()
}

/// Python writes a count as `3072`, `3072.0` or `3.072e+20`.
fn count(word: &[u8]) -> Option<u64> {
    let word = str::from_utf8(word).ok()?;
    word.parse().ok().or_else(|| word.parse().ok().filter(|&real: &f64| real >= 0.0).map(|real| real as u64))
}

/// JSON made from a protobuf may leave a zero out.
pub fn number(config: &[u8], key: &str) -> Option<u64> {
    word(config, key).map_or(Some(0), count)
}

/// It may leave an empty list out as well.
pub fn numbers(config: &[u8], key: &str) -> Option<Vec<u64>> {
    let Some(list) = member(config, key) else { return Some(Vec::new()) };
    let list = list.strip_prefix(b"[")?.split(|&byte| byte == b']').next()?;
    list.split(|&byte| is_padding(byte) || byte == b',').filter(|word| !word.is_empty()).map(count).collect()
}

/// The member `key`, up to the end of the first object in it.
pub fn record<'a>(config: &'a [u8], key: &str) -> Option<&'a [u8]> {
    member(config, key).filter(|value| value.starts_with(b"{"))?.split(|&byte| byte == b'}').next()
}
