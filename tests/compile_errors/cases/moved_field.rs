include!("../shop.rs");

fn main() {
    let (orders, _) = sources();
    let _ = query! {
        orders as o select o.customer
    };
}
