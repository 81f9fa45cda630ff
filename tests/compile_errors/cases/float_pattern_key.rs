include!("../shop.rs");

fn main() {
    let (orders, _) = sources();
    let _ = query! {
        pattern by total within 15min { a: orders -> b: orders } select b.id
    };
}
