include!("../shop.rs");

fn main() {
    let (orders, _) = sources();
    let _ = query! {
        orders as o where o.total > 100.0 selct o.id
    };
}
