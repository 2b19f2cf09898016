//! Time stamps that are dates or times of day, as seconds since the first.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time, date};

const DAY: f64 = 86_400.0;
/// Each date format with the day before the month, and with the month first. Short years go first, as `%Y` takes any.
const DATES: [[&str; 2]; 13] = [
    ["%d/%m/%y", "%m/%d/%y"],
    ["%d/%m/%Y", "%m/%d/%Y"],
    ["%d-%m-%Y", "%m-%d-%Y"],
    ["%d.%m.%y"; 2],
    ["%d.%m.%Y"; 2],
    ["%Y-%m-%d"; 2],
    ["%Y/%m/%d"; 2],
    ["%Y.%m.%d"; 2],
    ["%d %b %Y"; 2],
    ["%d-%b-%y"; 2],
    ["%d-%b-%Y"; 2],
    ["%b %d, %Y"; 2],
    ["%d %B %Y"; 2],
];
const TIMES: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];

/// The stamps of one column, under both readings of a date such as 01/02/2024.
#[derive(Default)]
pub(super) struct Stamps {
    /// Per reading: the first stamp, and every stamp as seconds after it. NaN where the reading fails.
    readings: [(Option<Timestamp>, Vec<f64>); 2],
    /// The last date's text and readings, which most rows share.
    date: (String, [Option<Date>; 2]),
    without_date: bool,
}

impl Stamps {
    /// Adds a stamp, unless it fits no reading that those before it fit.
    pub fn push(&mut self, text: &str) -> Option<()> {
        let mut found = self.parse(text)?;
        for (stamp, (_, seconds)) in found.iter_mut().zip(&self.readings) {
            *stamp = stamp.filter(|_| seconds.last().is_none_or(|last| last.is_finite()));
        }
        found[0].or(found[1])?;
        for (stamp, (first, seconds)) in found.into_iter().zip(&mut self.readings) {
            let mut since = stamp.map_or(f64::NAN, |at| at.duration_since(*first.get_or_insert(at)).as_secs_f64());
            if let Some(last) = seconds.last().filter(|_| self.without_date) {
                // A time of day starts again at midnight.
                since += DAY * ((last - since) / DAY + 0.25).floor().max(0.0);
            }
            seconds.push(since);
        }
        Some(())
    }

    fn parse(&mut self, text: &str) -> Option<[Option<Timestamp>; 2]> {
        let in_utc = |civil: DateTime| jiff::tz::Offset::UTC.to_timestamp(civil).ok();
        if let Ok(stamp) = text.parse::<Timestamp>() {
            return Some([Some(stamp); 2]);
        }
        let text = text.trim_end_matches("UTC").trim_end();
        let hour = |colon: usize| text[..colon].trim_end_matches(|letter: char| letter.is_ascii_digit()).len();
        let (day, time) = text.split_at(text.find(':').map_or(text.len(), hour));
        let day = day.trim_end_matches([' ', 'T', ',', '_']);
        let parsed = TIMES.iter().find_map(|format| Time::strptime(format, time).ok());
        let time = if time.is_empty() { Time::midnight() } else { parsed? };
        self.without_date = day.is_empty();
        if self.without_date {
            return Some([in_utc(date(2000, 1, 1).to_datetime(time)); 2]);
        }
        if day != self.date.0 {
            let read = |order: usize| DATES.iter().find_map(|formats| Date::strptime(formats[order], day).ok());
            self.date = (day.to_owned(), [read(0), read(1)]);
        }
        Some(self.date.1.map(|day| in_utc(day?.to_datetime(time))))
    }

    /// The seconds since the first stamp, unless both readings are plausible and differ.
    pub fn seconds(self) -> Option<Vec<f64>> {
        let [(_, day_first), (_, month_first)] = self.readings;
        let span = |seconds: &[f64]| seconds.last().copied().filter(|last| last.is_finite());
        match (span(&day_first), span(&month_first)) {
            (_, None) => Some(day_first),
            (None, _) => Some(month_first),
            _ if day_first == month_first => Some(day_first),
            // A log that runs through midnight goes on the next day, not a month later.
            _ => [day_first, month_first]
                .into_iter()
                .find(|seconds| seconds.windows(2).all(|pair| (0.0..0.9 * DAY).contains(&(pair[1] - pair[0])))),
        }
    }
}

/// The seconds in a unit of time.
pub(super) fn seconds_in(unit: &str) -> Option<f64> {
    Some(match unit.to_lowercase().as_str() {
        "ns" | "nanoseconds" => 1e-9,
        "us" | "\u{b5}s" | "\u{3bc}s" | "usec" | "micros" | "microseconds" => 1e-6,
        "ms" | "msec" | "millis" | "milliseconds" => 1e-3,
        "s" | "sec" | "secs" | "seconds" => 1.0,
        "min" | "mins" | "minutes" => 60.0,
        "h" | "hr" | "hrs" | "hours" => 3_600.0,
        "d" | "days" => DAY,
        _ => return None,
    })
}
