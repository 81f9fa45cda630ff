include!("../shop.rs");

fn main() {
    let (orders, _) = sources();
    let _ = query! {
        orders as o window 1min tumbling select count(o.id)
    };
}
