include!("../shop.rs");

#[derive(Record, Clone, Serialize, Deserialize)]
struct Receipt {
    id: u32,
    tax: f64,
}

fn main() {
    let (orders, payments) = sources();
    let paid = query! { (orders window 1min sliding) join (payments window 1min sliding) on customer };
    let _: Query<Receipt> = paid.convert();
}
