include!("../shop.rs");

fn main() {
    let (orders, payments) = sources();
    let _ = query! {
        pattern within 15min { not o: orders -> p: payments } select p.order
    };
}
