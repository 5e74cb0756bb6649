//! Flags whose values are the labels of an enum.

use clap::builder::{PossibleValuesParser, TypedValueParser};

pub fn one_of<T: Copy + Send + Sync + 'static>(
    values: &[T],
    label: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> + use<T> {
    let values = values.to_vec();
    PossibleValuesParser::new(values.iter().copied().map(label)).try_map(move |given| {
        values.iter().copied().find(|&value| label(value) == given).ok_or("unknown value")
    })
}

/// A number of rows, or `all`.
pub fn row_limit(text: &str) -> Result<usize, &'static str> {
    match text.parse() {
        _ if text == "all" => Ok(usize::MAX),
        Ok(0) | Err(_) => Err("expected a number above 0, or `all`"),
        Ok(limit) => Ok(limit),
    }
}
