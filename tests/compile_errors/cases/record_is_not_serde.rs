use qcep::prelude::*;

#[derive(Record, Clone)]
struct Order {
    id: u32,
}

fn main() {}
