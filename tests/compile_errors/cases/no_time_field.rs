use qcep::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Record, Clone, Serialize, Deserialize)]
struct Order {
    id: u32,
}

fn main() {
    let _ = Source::<Order>::live("orders", Span::secs(1));
}
