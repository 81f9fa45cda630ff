use qcep::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Record, Clone, Serialize, Deserialize)]
struct Order {
    #[record(time = "millis")]
    at: i64,
}

fn main() {}
