include!("../shop.rs");

fn main() {
    let (orders, _) = sources();
    let _ = query! {
        orders by customer silence for 30sec
    };
}
