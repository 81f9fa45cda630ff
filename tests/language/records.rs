//! `derive(Record)`.

use std::time::{Duration, SystemTime};

use chrono::{DateTime, FixedOffset, Utc};
use qcep::prelude::*;
use qcep::{EventTime, Flat, fields};
use serde::{Deserialize, Serialize};

#[test]
fn every_type_and_unit_of_time() {
    macro_rules! check_time {
        ($(#[$option:meta] $type:ty = $value:expr;)*) => {$({
            #[derive(Record, Clone, Serialize, Deserialize)]
            struct Timed(#[$option] $type);
            assert_eq!(Timed($value).event_time(), Timestamp::from_secs(90), stringify!($type));
        })*};
    }
    check_time! {
        #[record(time)] Timestamp = Timestamp::from_secs(90);
        #[record(time)] SystemTime = SystemTime::UNIX_EPOCH + Duration::from_secs(90);
        #[record(time)] DateTime<Utc> = "1970-01-01T00:01:30Z".parse().unwrap();
        #[record(time)] DateTime<FixedOffset> = "1970-01-01T02:01:30+02:00".parse().unwrap();
        #[record(time = "s")] u8 = 90;
        #[record(time = "ms")] i32 = 90_000;
        #[record(time = "us")] i64 = 90_000_000;
        #[record(time = "ns")] u128 = 90_000_000_999;
    }
}

#[test]
fn a_time_beyond_any_date_is_refused() {
    #[derive(Record, Clone, Serialize, Deserialize)]
    struct Timed(#[record(time = "ms")] u64);

    let source = Source::<Timed>::recorded("timed", Span::ZERO);
    let error = Harness::new(&source).unwrap().fire(&source, Timed(u64::MAX)).unwrap_err();
    assert!(error.to_string().contains("is it in the right unit?"), "{error}");
}

#[test]
fn generic_records() {
    #[derive(Record, Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Stamped<T>
    where
        T: Default,
    {
        #[record(time = "s")]
        at: u32,
        payload: T,
    }

    let source = Source::<Stamped<String>>::recorded("stamped", Span::ZERO);
    let mut harness = Harness::new(source.with_time()).unwrap();
    let event = Stamped { at: 7, payload: "hello".to_owned() };
    harness.fire(&source, event.clone()).unwrap();
    assert_eq!(harness.results(), [(Timestamp::from_secs(7), event)]);
}

#[test]
fn any_field_name_is_found_by_name() {
    #[derive(Record, Clone, Serialize, Deserialize)]
    struct Odd {
        r#type: u8,
        größe: u8,
        grüße: u8,
        速度: u8,
        _line_2: u8,
    }
    #[derive(Record, Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Fewer {
        grüße: u8,
        r#type: u8,
    }

    let odd = Odd { r#type: 1, größe: 2, grüße: 3, 速度: 4, _line_2: 5 };
    let flat = Flat::from_fields(odd.into_fields());
    let read = [flat.get(fields!(größe)), flat.get(fields!(速度)), flat.get(fields!(_line_2))];
    assert_eq!(read, [&2, &4, &5]);
    assert_eq!(flat.convert::<Fewer, _>(), Fewer { grüße: 3, r#type: 1 });
}

#[test]
fn tuple_and_unit_structs() {
    #[derive(Record, Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Pair(u8, String);
    #[derive(Record, Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Tick;

    assert_eq!(Pair::from_fields((1, "a".to_owned()).into_fields()), Pair(1, "a".into()));
    assert_eq!(Tick::from_fields(Tick.into_fields()), Tick);
}

#[test]
fn a_raw_name_can_be_a_key() {
    #[derive(Record, Clone, Serialize, Deserialize)]
    struct Click {
        r#type: u8,
    }

    let clicks = Source::<Click>::new("clicks");
    let query = query! { pattern by r#type within 1s { a: clicks -> b: clicks } select b.r#type };
    let mut harness = Harness::new(query).unwrap();
    harness.fire_all(&clicks, [1, 2, 1].map(|r#type| Click { r#type })).unwrap();
    assert_eq!(harness.close().unwrap(), [1]);
}
