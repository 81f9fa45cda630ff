// The records and sources that the cases share.

use qcep::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Record, Clone, Serialize, Deserialize)]
pub struct Order {
    pub id: u32,
    pub customer: String,
    pub total: f64,
}

#[derive(Record, Clone, Serialize, Deserialize)]
pub struct Payment {
    pub order: u32,
    pub customer: String,
    pub amount: f64,
}

pub fn sources() -> (Source<Order>, Source<Payment>) {
    (Source::new("orders"), Source::new("payments"))
}
