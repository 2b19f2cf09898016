//! Time stamps that are dates, times of day or durations, as seconds since the first.

use jiff::civil::{Date, DateTime, Time, Weekday, date};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use super::LogFault;

const HOUR: f64 = 3_600.0;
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

/// The stamps of one column, under both readings of a date such as 01/02/2024, or of a time such as 12:30.
#[derive(Default)]
pub(super) struct Stamps {
    /// Per reading: the first stamp, and every stamp as seconds after it. NaN where the reading fails.
    readings: [(Option<SignedDuration>, Vec<f64>); 2],
    /// The last date's text and readings, which most rows share.
    date: (String, [Option<Date>; 2]),
    /// Whether the stamps have no date, and whether they are pairs such as 12:30.
    without_date: bool,
    paired: bool,
    /// The rows whose stamp names no zone, and lies in the small hours of a Sunday in spring or autumn.
    changing: Vec<usize>,
}

impl Stamps {
    /// Adds a stamp, unless it fits no reading that those before it fit.
    pub fn push(&mut self, text: &str) -> Option<()> {
        let mut found = self.parse(text)?;
        for (stamp, (_, seconds)) in found.iter_mut().zip(&self.readings) {
            *stamp = stamp.filter(|_| seconds.last().is_none_or(|last| last.is_finite()));
        }
        found[0].or(found[1])?;
        let periods = [DAY, if self.paired { HOUR } else { DAY }];
        for ((stamp, (first, seconds)), period) in found.into_iter().zip(&mut self.readings).zip(periods) {
            let mut since = stamp.map_or(f64::NAN, |at| (at - *first.get_or_insert(at)).as_secs_f64());
            if let Some(last) = seconds.last().filter(|_| self.without_date) {
                // A time of day starts again at midnight, and minutes on the hour.
                since += period * ((last - since) / period + 0.25).floor().max(0.0);
            }
            seconds.push(since);
        }
        Some(())
    }

    /// The time since an origin that all stamps of one kind share.
    fn parse(&mut self, text: &str) -> Option<[Option<SignedDuration>; 2]> {
        let text = &with_decimal_point(text.trim_matches(['[', ']']));
        if let Some(readings) = durations(text) {
            (self.without_date, self.paired) =
                (text.contains(':') && !text.contains("day"), text.matches(':').count() == 1);
            return Some(
                readings.map(|seconds| SignedDuration::try_from_secs_f64(seconds.filter(|it| it.abs() < 1e15)?).ok()),
            );
        }
        if let Ok(stamp) = text.parse::<Timestamp>() {
            return Some([Some(stamp.as_duration()); 2]);
        }
        let (text, offset) = split_zone(text);
        let since = |civil: DateTime| Some(offset.unwrap_or(Offset::UTC).to_timestamp(civil).ok()?.as_duration());
        let hour = |colon: usize| text[..colon].trim_end_matches(|letter: char| letter.is_ascii_digit()).len();
        let (day, time) = text.split_at(text.find(':').map_or(text.len(), hour));
        let day = day.trim_end_matches([' ', 'T', ',', '_']);
        let parsed = TIMES.iter().find_map(|format| Time::strptime(format, time).ok());
        let time = if time.is_empty() && !day.is_empty() { Time::midnight() } else { parsed? };
        self.without_date = day.is_empty();
        if self.without_date {
            return Some([since(date(2000, 1, 1).to_datetime(time)); 2]);
        }
        if day != self.date.0 {
            let read = |order: usize| DATES.iter().find_map(|formats| Date::strptime(formats[order], day).ok());
            self.date = (day.to_owned(), [read(0), read(1)]);
        }
        let is_changeover = |day: &Date| day.weekday() == Weekday::Sunday && matches!(day.month(), 3 | 4 | 9..=11);
        if offset.is_none() && (1..=4).contains(&time.hour()) && self.date.1.iter().flatten().any(is_changeover) {
            self.changing.push(self.readings[0].1.len());
        }
        Some(self.date.1.map(|day| since(day?.to_datetime(time))))
    }

    /// Whether the stamps so far may be minutes and seconds, though the header leaves them to be read as hours.
    pub fn may_be_minutes(&self, header: &str) -> bool {
        let is_read = |(_, seconds): &(_, Vec<f64>)| seconds.last().is_some_and(|last| last.is_finite());
        self.paired && self.readings.iter().all(is_read) && !header.contains(':')
    }

    /// The seconds since the first stamp, and the rows at which an hour of daylight saving was taken out. It is a
    /// fault if both readings are plausible and differ.
    pub fn seconds(self, header: &str) -> Result<(Vec<f64>, Vec<usize>), LogFault> {
        let [(_, first), (_, second)] = self.readings;
        let span = |seconds: &[f64]| seconds.last().copied().filter(|last| last.is_finite());
        let mut seconds = match (span(&first), span(&second)) {
            (_, None) => first,
            (None, _) => second,
            _ if first == second => first,
            _ if self.paired => match header.to_lowercase() {
                unit if unit.contains("m:s") || unit.contains("min:s") => second,
                _ => first,
            },
            // A log that runs through midnight goes on the next day, not a month later.
            _ => [first, second]
                .into_iter()
                .find(|seconds| seconds.windows(2).all(|pair| (-HOUR..0.9 * DAY).contains(&(pair[1] - pair[0]))))
                .ok_or_else(|| LogFault::AmbiguousDates(header.to_owned()))?,
        };
        let mut shifts = self.changing;
        shifts.retain(|&row| undo_shift(&mut seconds, row));
        Ok((seconds, shifts))
    }
}

/// Takes an hour out of the step to a row, or puts one in, if that makes it as long as the steps on either side.
fn undo_shift(seconds: &mut [f64], row: usize) -> bool {
    let Some(&[earlier, before, now, after]) = row.checked_sub(2).and_then(|from| seconds.get(from..from + 4)) else {
        return false;
    };
    let (usual, excess) = (before - earlier, now - before - (before - earlier));
    let near = |gap: f64| gap.abs() <= 0.25 * usual.min(HOUR);
    let shifted = near(excess.abs() - HOUR) && near(after - now - usual);
    if shifted {
        seconds[row..].iter_mut().for_each(|time| *time -= HOUR.copysign(excess));
    }
    shifted
}

/// A comma between the digits of a time marks the fraction of a second.
fn with_decimal_point(text: &str) -> String {
    let is_mark = |(whole, rest): &(&str, &str)| {
        (whole.contains(':') || whole.parse::<u64>().is_ok())
            && rest.starts_with(|letter: char| letter.is_ascii_digit())
    };
    text.rsplit_once(',').filter(is_mark).map_or_else(|| text.to_owned(), |(whole, rest)| format!("{whole}.{rest}"))
}

/// The seconds in `1.5 sec`, `26:00:00` or `2 days 01:30:00`; and in `12:30`, as hours and as minutes.
fn durations(text: &str) -> Option<[Option<f64>; 2]> {
    let plain = |text: &str| text.trim().parse::<f64>().ok().filter(|_| !text.contains(['-', '+']));
    if !text.contains(':') {
        let number = text.trim_end_matches(char::is_alphabetic);
        return Some([Some(number.trim().parse::<f64>().ok()? * seconds_in(&text[number.len()..])?); 2]);
    }
    let (days, clock) = match text.split_once(" day") {
        Some((days, clock)) => (plain(days)?, clock.trim_start_matches(['s', ','])),
        None => (0.0, text),
    };
    match clock.split(':').map(plain).collect::<Option<Vec<f64>>>()?[..] {
        [hours, minutes @ ..60.0, seconds @ ..=60.0] => {
            Some([Some(days * DAY + hours * HOUR + minutes * 60.0 + seconds); 2])
        }
        [large, small @ ..60.0] => {
            let minutes = large * 60.0 + small;
            Some([(large < 24.0 && !clock.contains('.')).then_some(60.0 * minutes), Some(minutes)])
        }
        _ => None,
    }
}

/// A stamp without the `UTC`, `Z`, `+0200` or `GMT-05:00` at its end, and that as an offset.
fn split_zone(text: &str) -> (&str, Option<Offset>) {
    let clock = text.find(':').unwrap_or(text.len());
    let (text, zone) = text.split_at(text[clock..].find(['+', '-']).map_or(text.len(), |at| clock + at));
    let digits: String = zone.chars().filter(char::is_ascii_digit).collect();
    let size = digits.parse::<i16>().ok().map(i32::from);
    let minutes = size.map(|size| if digits.len() > 2 { size / 100 * 60 + size % 100 } else { size * 60 });
    let offset =
        minutes.and_then(|it| Offset::from_seconds(if zone.starts_with('-') { -60 * it } else { 60 * it }).ok());
    let bare = ["UTC", "GMT", "Z"].iter().find_map(|name| text.trim_end().strip_suffix(name));
    (bare.unwrap_or(text).trim_end(), offset.or(bare.map(|_| Offset::UTC)))
}

/// The seconds in a unit of time.
pub(super) fn seconds_in(unit: &str) -> Option<f64> {
    Some(match unit.to_lowercase().as_str() {
        "ns" | "nanoseconds" => 1e-9,
        "us" | "\u{b5}s" | "\u{3bc}s" | "usec" | "micros" | "microseconds" => 1e-6,
        "ms" | "msec" | "millis" | "milliseconds" => 1e-3,
        "s" | "sec" | "secs" | "seconds" => 1.0,
        "min" | "mins" | "minutes" => 60.0,
        "h" | "hr" | "hrs" | "hours" => HOUR,
        "d" | "day" | "days" => DAY,
        _ => return None,
    })
}
