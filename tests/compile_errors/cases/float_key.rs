include!("../shop.rs");

fn main() {
    let (orders, _) = sources();
    let _ = query! {
        orders by total window 1min tumbling select count()
    };
}
