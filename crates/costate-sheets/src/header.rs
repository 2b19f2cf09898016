//! Matching a name to a header, which may be spelt more freely and carry a unit.

/// The places of the headers that fit a name best: exactly; or but for case, spaces and punctuation; or without their
/// unit too.
pub fn find_header(headers: &[String], name: &str) -> Vec<usize> {
    let spellings: [fn(&str) -> String; 3] = [str::to_owned, folded, |header| folded(split_unit(header).0)];
    let fitting = spellings.iter().enumerate().map(|(level, spell)| {
        let wanted = spellings[level.min(1)](name);
        (0..headers.len()).filter(|&at| !wanted.is_empty() && spell(&headers[at]) == wanted).collect::<Vec<_>>()
    });
    fitting.into_iter().find(|places| !places.is_empty()).unwrap_or_default()
}

/// The letters and digits of a header, in lower case.
pub fn folded(header: &str) -> String {
    header.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The name and the unit of `speed (m/s)`, `speed [m/s]`, `speed / rpm` or `speed in rpm`.
pub fn split_unit(header: &str) -> (&str, &str) {
    let at = ["(", "[", "/", " in "].iter().filter_map(|mark| header.find(mark).map(|at| (at, mark.len()))).min();
    at.map_or((header, ""), |(at, length)| {
        (header[..at].trim_end(), header[at + length..].trim_matches([')', ']', ' ']))
    })
}
