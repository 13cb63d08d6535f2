//! Numbers and keys in words, and users' text made safe for where it is going.

use std::fmt::Display;
use std::time::{Duration, UNIX_EPOCH};

use bench_defs::size;
use itertools::Itertools;

use crate::{Flow, Key, Point, Settings, Status, axes};

/// Four significant digits, which is enough to tell the ends of a 1% interval apart.
pub fn number(value: f64) -> String {
    significant(value, 4)
}

/// At least `digits` significant digits; a whole number keeps all of its own.
pub fn significant(value: f64, digits: usize) -> String {
    // The exponent after rounding, so that 9.9996 becomes 10.00 and not 10.000.
    let scientific = format!("{value:.*e}", digits - 1);
    match scientific.split_once('e').and_then(|(_, exponent)| exponent.parse::<i32>().ok()) {
        Some(exponent @ -7..=9) => {
            format!("{value:.*}", (digits as i32 - 1 - exponent).max(0) as usize)
        }
        _ => scientific,
    }
}

/// A rate in GB/s as a network's is given: `191 Mbit/s`, `394 Gbit/s`.
pub fn bit_rate(gb_per_second: f64) -> String {
    match gb_per_second * 8.0 {
        gigabits @ ..0.9995 => format!("{} Mbit/s", significant(gigabits * 1e3, 3)),
        gigabits => format!("{} Gbit/s", significant(gigabits, 3)),
    }
}

/// `value` without the last digits, which hold only the rounding of binary arithmetic.
pub fn tidy(value: f64) -> f64 {
    format!("{value:.11e}").parse().expect("a number that was written can be read")
}

/// `2027-01-02T03:04:05Z`, from seconds since the Unix epoch. Empty if that is no date.
pub fn timestamp(seconds: f64) -> String {
    const YEAR_10000: f64 = 253_402_300_800.0;
    if !(0.0..YEAR_10000).contains(&seconds) {
        return String::new();
    }
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds as u64)).to_string()
}

/// The same for people: `2027-01-02 03:04:05 UTC`.
pub fn date(seconds: f64) -> String {
    timestamp(seconds).replace('T', " ").replace('Z', " UTC")
}

/// `3%` or `0.5%`, from a fraction.
pub fn percent(fraction: f64) -> String {
    format!("{}%", (fraction * 1e6).round() / 1e4)
}

/// `0.9712 - 0.9934`, or a dash where there is no interval.
pub fn interval(low: Option<f64>, high: Option<f64>) -> String {
    match low.zip(high) {
        Some((low, high)) => format!("{} - {}", number(low), number(high)),
        None => "-".into(),
    }
}

/// `1 point`, `2 points`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `5 points: 3 verified, 2 waived`, or `5 points, all verified`.
pub fn breakdown(noun: &str, counts: &[(usize, &str)]) -> String {
    let total = count(counts.iter().map(|(number, _)| number).sum(), noun);
    let present: Vec<_> = counts.iter().filter(|(number, _)| *number > 0).collect();
    match present[..] {
        [] => total,
        [(1, kind)] => format!("{total}, {kind}"),
        [(_, kind)] => format!("{total}, all {kind}"),
        _ => format!("{total}: {}", words(present.iter().map(|(n, kind)| format!("{n} {kind}")))),
    }
}

/// The parts that are not empty, with commas between.
pub fn words(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).join(", ")
}

/// `text (remark)`, or `text` if the remark is empty.
pub fn with_remark(text: String, remark: String) -> String {
    if remark.is_empty() { text } else { format!("{text} ({remark})") }
}

/// The first `most` items with commas between, and how many more there are.
pub fn some_of(items: impl IntoIterator<Item: Display>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(most).join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Each host once. The rows of a large job would otherwise each carry thousands of names.
pub fn hosts<'a>(hosts: impl IntoIterator<Item = &'a String>) -> String {
    const MOST: usize = 16;
    some_of(hosts.into_iter().unique(), MOST)
}

/// The first `most` lines, and one more that says which option lists the rest.
pub fn some_lines(
    lines: impl IntoIterator<Item = String>,
    most: usize,
    option: &str,
) -> Vec<String> {
    let mut lines = lines.into_iter();
    let mut shown: Vec<String> = lines.by_ref().take(most).collect();
    let more = lines.count();
    shown.extend((more > 0).then(|| format!("and {more} more, which `{option}` lists")));
    shown
}

/// The least and the most of `values`: `3 to 5`, or `5` if both look the same. Empty for none.
pub fn range<T: PartialOrd + Copy>(
    values: impl IntoIterator<Item = T>,
    show: impl Fn(T) -> String,
) -> String {
    let ends = values.into_iter().minmax().into_option();
    ends.into_iter().flat_map(|(least, most)| [show(least), show(most)]).dedup().join(" to ")
}

/// A few sizes by name, or else how many there are and their range.
pub fn sizes(sizes: impl IntoIterator<Item = u64>) -> String {
    let sizes: Vec<String> = sizes.into_iter().sorted().dedup().map(size::format).collect();
    match &sizes[..] {
        [first, _, _, .., last] => format!("{} sizes from {first} to {last}", sizes.len()),
        few => few.join(", "),
    }
}

/// The number that a point may be shown with: none unless it is `ok`.
pub fn value(point: &Point) -> Option<f64> {
    point.value.filter(|value| point.status == Status::Ok && value.is_finite() && *value > 0.0)
}

/// The PEs of a key: `PE 0 -> 1`, `PE 0` for work within one PE, or `group of PEs 0 to 3`.
pub fn place(key: &Key) -> String {
    match key.ends() {
        (0, 0) if key.is_group() && key.ranks.is_none() => "group of unknown size".into(),
        (first, last) if key.is_group() => match key.ranks {
            Some(2) => format!("group of PEs {first} and {last}"),
            Some(ranks) if ranks <= last.abs_diff(first) => {
                format!("group of {ranks} PEs from {first} to {last}")
            }
            _ => format!("group of PEs {first} to {last}"),
        },
        (origin, target) if origin == target => format!("PE {origin}"),
        (origin, target) if key.bidir => format!("PE {origin} <-> {target}"),
        (origin, target) => format!("PE {origin} -> {target}"),
    }
}

/// The names of [`directions`]. For a pair `PE 0 <-> 1`, forward is what PE 0 issues.
pub const DIRECTIONS: [&str; 2] = ["forward", "reverse"];

/// What the point's origin issued, and what its target did.
pub fn directions(point: &Point) -> [Option<f64>; 2] {
    [point.key.origin, point.key.target].map(|origin| {
        let flow = point.directions.iter().find(|flow| flow.origin == origin)?;
        value(point).map(|_| flow.value)
    })
}

/// `PE 0 -> 1: 0.01196, PE 1 -> 0: 0.09564`.
pub fn flows(point: &Point) -> String {
    let flow =
        |&Flow { origin, target, value }| format!("PE {origin} -> {target}: {}", number(value));
    words(point.directions.iter().map(flow))
}

/// `window 64, cache target`.
pub fn settings(settings: &Settings) -> String {
    let grid = settings.ctas.zip(settings.threads_per_cta);
    let parts = [
        settings.window.map(|window| format!("window {window}")),
        settings.cache.map(|cache| format!("cache {cache}")),
        grid.map(|(ctas, threads)| format!("grid {ctas}x{threads}")),
        settings.round_barrier.then(|| "round barrier".into()),
    ];
    words(parts.into_iter().flatten())
}

/// A key less its size, which names a curve: `atomic-bw add, 64-bit, host memory, PE 0 -> 1`.
pub fn series(key: &Key) -> String {
    format!("{} {}", key.benchmark, words(axes::phrases(key, &[]).into_iter().chain([place(key)])))
}

/// A whole key.
pub fn key(key: &Key) -> String {
    match key.size_bytes {
        // A whole series is waived as one point of no size.
        0 => series(key),
        bytes => format!("{}, {}", series(key), size::format(bytes)),
    }
}

/// One line that cannot move a terminal's cursor, change its colours or reorder what follows.
pub fn terminal(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\t' => safe.push(' '),
            '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => {
                safe.extend(c.escape_default());
            }
            c if c.is_control() => safe.extend(c.escape_default()),
            c => safe.push(c),
        }
    }
    safe
}

/// Text that Markdown shows as it is, in a table cell or anywhere else.
pub fn markdown(text: &str) -> String {
    let chars: Vec<char> = terminal(text.trim()).chars().collect();
    let digits = chars.iter().take_while(|c| c.is_ascii_digit()).count();
    let mut safe = String::with_capacity(text.len());
    for (at, &c) in chars.iter().enumerate() {
        let before = &chars[..at];
        let after = chars.get(at + 1);
        let in_word = before
            .last()
            .zip(after)
            .is_some_and(|(before, after)| before.is_alphanumeric() && after.is_alphanumeric());
        let special = match c {
            '\\' | '`' | '*' | '[' | ']' | '<' | '|' | '~' | '&' | '#' | '$' | '@' => true,
            '_' => !in_word,
            '>' | '-' | '+' | '=' => at == 0,
            // A bare address would become a link, and `1. ` a list.
            ':' => after == Some(&'/'),
            '.' | ')' => {
                before.ends_with(&['w'; 3]) || (at == digits && after.is_none_or(|&c| c == ' '))
            }
            _ => false,
        };
        safe.extend(special.then_some('\\').into_iter().chain([c]));
    }
    safe
}

/// A CSV field that a spreadsheet takes for text and never for a formula. Quoting is the writer's job.
pub fn spreadsheet(text: &str) -> String {
    let text = terminal(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_digits_at_any_scale() {
        let shown = [0.00024, 0.98765, 9.9996, 2751.4, 34280.0, 0.0, 1e300].map(number);
        assert_eq!(shown, ["0.0002400", "0.9877", "10.00", "2751", "34280", "0.000", "1.000e300"]);
    }

    #[test]
    fn a_group_is_a_range_only_if_it_has_every_pe_of_that() {
        let group = |ranks| place(&Key { target: 6, ranks: Some(ranks), ..Key::default() });
        let expected =
            ["group of PEs 0 and 6", "group of 4 PEs from 0 to 6", "group of PEs 0 to 6"];
        assert_eq!([2, 4, 7].map(group), expected);
    }

    #[test]
    fn any_number_is_a_date_or_nothing() {
        assert_eq!(date(1_798_859_045.9), "2027-01-02 03:04:05 UTC");
        assert_eq!([-1.0, 1e300, f64::NAN].map(timestamp), [""; 3]);
    }

    #[test]
    fn users_text_stays_text() {
        assert_eq!(terminal("a\x1b[2J\r\nb\u{9b}\u{202e}"), r"a\u{1b}[2J\r b\u{9b}\u{202e}");
        assert_eq!(markdown("[a](http://b) <i>|_x_"), r"\[a\](http\://b) \<i>\|\_x\_");
        assert_eq!(markdown("1. fetch_add 1.5"), r"1\. fetch_add 1.5");
        for formula in ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1"] {
            assert!(spreadsheet(formula).starts_with('\''), "{formula}");
        }
        assert_eq!(spreadsheet("node-1"), "node-1");
    }
}
