use qcep::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Record, Clone, Serialize, Deserialize)]
#[record(time)]
struct Order {
    at: Timestamp,
}

fn main() {}
