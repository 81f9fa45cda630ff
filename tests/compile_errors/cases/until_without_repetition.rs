include!("../shop.rs");

fn main() {
    let (orders, payments) = sources();
    let _ = query! {
        pattern within 15min { o: orders until p: payments } select o.id
    };
}
