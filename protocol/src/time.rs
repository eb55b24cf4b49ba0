//! Points in time (W5).

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use chrono::{DateTime, Datelike, NaiveDate, Timelike};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::Invalid;
use crate::codec::{Codec, Defs, Measure, Node, Scale};

/// `YYYY-MM-DDTHH:MM[:SS[.digits]]`, then `Z` or `±HH:MM` (W5).
///
/// A time keeps the text that it was given, and equality compares that text. To compare instants,
/// use [`Time::unix_millis`].
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Time {
    millis: i64,
    /// `None` for the usual form, which `millis` alone can reproduce.
    text: Option<Arc<str>>,
}

const USUAL_FORM: &str = "YYYY-MM-DDTHH:MM:SS.mmmZ";
/// The first and last instants of the years 0000 to 9999.
const EARLIEST: i64 = -62_167_219_200_000;
const LATEST: i64 = 253_402_300_799_999;

impl Time {
    /// Checks the text, and keeps it exactly as it is.
    pub fn new(text: impl AsRef<str>) -> Result<Self, Invalid> {
        let text = text.as_ref();
        let millis = parse(text.as_bytes()).ok_or_else(|| {
            let form = "YYYY-MM-DDTHH:MM[:SS[.digits]] followed by Z or ±HH:MM";
            Invalid::new(
                "W5",
                format!("must be a real date and time, written {form}"),
            )
        })?;
        let is_usual = text.len() == USUAL_FORM.len() && text.ends_with('Z');
        Ok(Self {
            millis,
            text: (!is_usual).then(|| text.into()),
        })
    }

    /// A time that prints as `YYYY-MM-DDTHH:MM:SS.mmmZ`, clamped to the years 0000 to 9999.
    pub fn from_unix_millis(millis: i64) -> Self {
        Self {
            millis: millis.clamp(EARLIEST, LATEST),
            text: None,
        }
    }

    /// Whole milliseconds since 1970 began in UTC.
    pub fn unix_millis(&self) -> i64 {
        self.millis
    }
}

fn parse(mut rest: &[u8]) -> Option<i64> {
    /// Takes the separator, then a number of exactly this many digits.
    fn number(rest: &mut &[u8], separator: &[u8], digits: usize) -> Option<u32> {
        let (number, after) = rest.strip_prefix(separator)?.split_at_checked(digits)?;
        *rest = after;
        number
            .iter()
            .try_fold(0, |sum, &b| Some(sum * 10 + char::from(b).to_digit(10)?))
    }

    let rest = &mut rest;
    let year = number(rest, b"", 4)? as i32;
    let date = NaiveDate::from_ymd_opt(year, number(rest, b"-", 2)?, number(rest, b"-", 2)?)?;
    let (hour, minute) = (number(rest, b"T", 2)?, number(rest, b":", 2)?);
    let (mut second, mut milli) = (0, 0);
    if rest.starts_with(b":") {
        second = number(rest, b":", 2)?;
        if let Some(fraction) = rest.strip_prefix(b".") {
            let count = fraction.iter().take_while(|b| b.is_ascii_digit()).count();
            let (digits, after) = (count > 0).then(|| fraction.split_at(count))?;
            milli = digits
                .iter()
                .zip([100, 10, 1])
                .map(|(b, unit)| u32::from(b - b'0') * unit)
                .sum();
            *rest = after;
        }
    }
    let offset_minutes = match **rest {
        [b'Z'] => 0,
        [sign @ (b'+' | b'-'), _, _, _, _, _] => {
            let hours = number(rest, &[sign], 2).filter(|&hours| hours < 24)?;
            let minutes = number(rest, b":", 2).filter(|&minutes| minutes < 60)?;
            i64::from(hours * 60 + minutes) * if sign == b'+' { 1 } else { -1 }
        }
        _ => return None,
    };
    let local = date.and_hms_milli_opt(hour, minute, second, milli)?;
    Some(local.and_utc().timestamp_millis() - offset_minutes * 60_000)
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        Self::from_unix_millis(match time.duration_since(UNIX_EPOCH) {
            Ok(after) => after.as_millis().try_into().unwrap_or(LATEST),
            Err(before) => before
                .duration()
                .as_millis()
                .try_into()
                .map_or(EARLIEST, |ms: i64| -ms),
        })
    }
}

impl FromStr for Time {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Self::new(text)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(text) = &self.text {
            return f.write_str(text);
        }
        let utc = DateTime::from_timestamp_millis(self.millis).expect("within 0000 to 9999");
        let (year, month, day) = (utc.year(), utc.month(), utc.day());
        let (hour, minute, second) = (utc.hour(), utc.minute(), utc.second());
        let milli = utc.timestamp_subsec_millis();
        write!(
            f,
            "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}Z"
        )
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Measure for Time {
    fn measure(&self, _: Scale) -> usize {
        self.text.as_deref().unwrap_or(USUAL_FORM).len() + 2
    }
}

impl Codec for Time {
    fn read(node: Node<'_>) -> Result<Self, Invalid> {
        match node {
            Node::String(text) => Self::new(text),
            _ => Err(node.mismatch("a string")),
        }
    }

    fn describe(defs: &mut Defs) -> Value {
        let by_four = "(0[48]|[2468][048]|[13579][26])";
        let leap_day = format!("([0-9]{{2}}{by_four}|({by_four}|00)00)-02-29");
        let day = "[0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])\
                   |(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)";
        let clock = "([01][0-9]|2[0-3]):[0-5][0-9]";
        let pattern =
            format!(r"^({day}|{leap_day})T{clock}(:[0-5][0-9](\.[0-9]+)?)?(Z|[+-]{clock})$");
        // In some engines `$` overlooks a final line feed.
        defs.define(
            "Time",
            |_| json!({ "type": "string", "pattern": pattern, "not": { "pattern": r"\n" } }),
        )
    }
}

wire!([] Time);
