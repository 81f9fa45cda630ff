include!("../shop.rs");

fn main() {
    let (orders, payments) = sources();
    let _ = query! {
        orders or payments
    };
}
