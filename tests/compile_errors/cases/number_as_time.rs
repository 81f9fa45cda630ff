include!("../shop.rs");

fn main() {
    let (orders, _) = sources();
    let _ = query! {
        orders by customer dedup within (5 * 60)
    };
}
