//! Strings, times and the showing of untrusted text.

use proptest::prelude::*;
use sayso_protocol::*;

use crate::support::*;

#[test]
fn fitted_text_is_valid_and_valid_text_is_kept() {
    macro_rules! check {
        ($text:expr, $($type:ty),*) => {$(
            let fitted = <$type>::fit($text);
            assert_eq!(<$type>::new(&fitted).as_ref(), Ok(&fitted));
            assert_eq!(fitted == $text, <$type>::new($text).is_ok());
        )*};
    }
    holds(2000, (strategy::text(), 1..40_usize), |(text, times)| {
        check!(
            &*text,
            Str<1>,
            NonEmpty<2>,
            Text<1>,
            Text<5>,
            Line<6>,
            Para<7>,
            Id
        );
        check!(&*text.repeat(times), Id, ChoiceId, Line<120>);
    });
}

#[test]
fn fitting_shows_what_it_changed() {
    assert_eq!(Line::<20>::fit(" a\r\nb\x1b[0m\t"), "a b\u{fffd}[0m");
    assert_eq!(Para::<20>::fit("a\r\n\tb\n"), "a\n b");
    assert_eq!(Text::<4>::fit("ab😀cd"), "ab…");
    assert_eq!(Text::<4>::fit(" "), "…");
}

#[test]
fn ids_that_differ_still_differ_once_fitted() {
    let long = "a".repeat(300);
    let ids = ["a", "a ", "a\n", "", " ", &long, &format!("{long}b")].map(OptionId::fit);
    assert_eq!(
        std::collections::BTreeSet::from(ids.clone()).len(),
        ids.len()
    );
}

#[test]
fn splitting_text_loses_nothing() {
    let text = format!("a{}", "😀\0".repeat(30_000));
    let input = TurnInput::text(TurnId::fit("t"), &text).unwrap();
    assert_eq!((input.parts().len(), input.prompt()), (2, text.clone()));

    let mut joined = String::new();
    for payload in Payload::deltas(ItemId::fit(&text), StreamKind::AssistantText, &text) {
        let (session, turn) = (SessionId::fit(&text), TurnId::fit(&text));
        let event = Event::new(
            session,
            Some(turn),
            Time::from_unix_millis(0),
            payload,
            None,
        );
        let event = Event::from_json(serde_json::to_vec(&event.unwrap()).unwrap()).unwrap();
        let Payload::Delta { delta, .. } = event.payload() else {
            panic!("{event:?}")
        };
        joined.push_str(delta);
    }
    assert_eq!(joined, text);
}

#[test]
fn a_path_refuses_every_control_and_format_character_and_no_other() {
    let planes = ('\0'..'\u{20000}').chain('\u{e0000}'..'\u{e1000}');
    let refused = planes.filter(|c| WorkspacePath::new(format!("/{c}/")).is_err());
    // The sizes of the categories Cc and Cf, since Unicode 15.
    assert_eq!(refused.count(), 65 + 170);
}

#[test]
fn long_text_is_measured_exactly() {
    holds(200, (strategy::text(), 1..2000_usize), |(text, times)| {
        let text = Str::<50_000>::new(text.repeat(times)).unwrap();
        assert_eq!(text.size(), serde_json::to_string(&text).unwrap().len());
        assert_eq!(
            Str::<9000>::new(&text).is_ok(),
            text.encode_utf16().count() <= 9000
        );
    });
}

#[test]
fn a_time_keeps_its_text_and_knows_its_instant() {
    for (text, millis) in [
        ("1970-01-01T00:00Z", 0),
        ("1970-01-01T01:00:01.5+01:00", 1_500),
        ("1969-12-31T23:59:59.999999Z", -1),
        ("2000-02-29T00:00:00.001Z", 951_782_400_001),
    ] {
        let time = Time::new(text).unwrap();
        assert_eq!((&*time.to_string(), time.unix_millis()), (text, millis));
    }
    assert_eq!(
        Time::from_unix_millis(i64::MIN).to_string(),
        "0000-01-01T00:00:00.000Z"
    );
    assert_eq!(
        Time::from_unix_millis(i64::MAX).to_string(),
        "9999-12-31T23:59:59.999Z"
    );
    holds(500, any::<i64>(), |millis| {
        let time = Time::from_unix_millis(millis >> 15);
        assert_eq!(Time::new(time.to_string()), Ok(time));
    });
}

#[test]
fn parser_and_schema_know_the_same_calendar_and_clock() {
    let schema = jsonschema::validator_for(&Time::schema()).unwrap();
    let is_valid = |text: String| {
        let parsed = Time::new(&text).is_ok();
        assert_eq!(schema.is_valid(&text.clone().into()), parsed, "{text}");
        parsed
    };
    let dates = (0..14).flat_map(|month| (0..33).map(move |day| (month, day)));
    assert_eq!(
        dates
            .filter(|(m, d)| is_valid(format!("2023-{m:02}-{d:02}T00:00Z")))
            .count(),
        365
    );
    assert_eq!(
        (0..10_000)
            .filter(|y| is_valid(format!("{y:04}-02-29T00:00Z")))
            .count(),
        2425
    );
    for clock in [
        "T24:00Z",
        "T23:60Z",
        "T23:59:60Z",
        "t00:00Z",
        " 00:00Z",
        "T00:00.5Z",
        "T00:00:00.Z",
        "T00:00+24:00",
        "T00:00+00:60",
        "T00:00+0100",
        "T00:00Z\n",
        "T0:00Z",
        "T٠٠:00Z",
    ] {
        assert!(!is_valid(format!("2030-01-01{clock}")), "{clock}");
    }
}

#[test]
fn everything_invisible_is_shown_and_ordinary_text_is_not_touched() {
    for c in
        "\0\t\r\x1b\x7f\u{9b}\u{a0}\u{ad}\u{200b}\u{2028}\u{2066}\u{3164}\u{fe0f}\u{e0041}".chars()
    {
        let (text, shown) = (format!("a{c}b"), format!("a<U+{:04X}>b", u32::from(c)));
        assert_eq!(Shown::line(&text).to_string(), shown);
        assert_eq!(Shown::block(&text).to_string(), shown);
    }
    assert_eq!(Shown::line("a\nb").to_string(), "a<U+000A>b");
    let plain = "é e\u{301} 語 עברית 😀 <b> \\n\nnext";
    assert_eq!(Shown::block(plain).to_string(), plain);
    assert_eq!(format!("{:10}|", Shown::line("\0")), "<U+0000>  |");
}

#[test]
fn prose_keeps_ordinary_writing_and_nothing_that_a_terminal_obeys() {
    let ordinary = "⚠\u{fe0f} 👩\u{200d}💻\n\tمی\u{200c}روم 5\u{a0}%\u{202f}! 全\u{3000}角\u{2009}";
    assert_eq!(Shown::prose(ordinary).to_string(), ordinary);
    assert_eq!(Shown::block(ordinary).to_string().matches("<U+").count(), 8);
    assert_eq!(
        Shown::prose("\r\x1b\u{9b}\u{200b}\u{200e}\u{2028}\u{202e}\u{fe00}\u{e0041}").to_string(),
        "<U+000D><U+001B><U+009B><U+200B><U+200E><U+2028><U+202E><U+FE00><U+E0041>"
    );
}

#[test]
fn shown_json_reads_as_the_same_value() {
    let value = serde_json::json!(["\u{9b}\u{202e}\u{e0041}"]);
    let shown = Shown::json(&value.to_string()).to_string();
    assert!(shown.is_ascii());
    assert_eq!(shown.parse::<serde_json::Value>().unwrap(), value);
}

#[test]
fn a_control_character_is_refused_also_when_it_stands_alone() {
    for text in ["\u{1}", "\u{7f}", "\u{80}"] {
        assert!(Line::<8>::new(text).is_err(), "{text:?}");
        assert!(Para::<8>::new(text).is_err(), "{text:?}");
        assert!(WorkspacePath::new(text).is_err(), "{text:?}");
    }
}
