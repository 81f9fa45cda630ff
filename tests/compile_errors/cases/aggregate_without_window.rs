include!("../shop.rs");

fn main() {
    let (orders, _) = sources();
    let _ = query! {
        orders as o by customer select sum(o.total)
    };
}
