use qcep::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Record, Clone, Serialize, Deserialize)]
struct Order {
    #[record(time)]
    placed: Timestamp,
    #[record(time)]
    paid: Timestamp,
}

fn main() {}
