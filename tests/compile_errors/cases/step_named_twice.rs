include!("../shop.rs");

fn main() {
    let (orders, _) = sources();
    let _ = query! {
        pattern within 15min { o: orders -> o: orders } select o.id
    };
}
