use qcep::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Record, Clone, Serialize, Deserialize)]
enum Order {
    Placed,
}

fn main() {}
