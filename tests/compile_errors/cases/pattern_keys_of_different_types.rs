include!("../shop.rs");

fn main() {
    let (orders, payments) = sources();
    let _ = query! {
        pattern within 15min { o: orders by id -> p: payments by customer } select o.id
    };
}
