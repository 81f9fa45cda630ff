include!("../shop.rs");

#[derive(Clone)]
struct Alert {
    order: u32,
}

fn main() {
    let (orders, _) = sources();
    let _ = query! {
        orders as o select Alert { order: o.id }
    };
}
