include!("../shop.rs");

fn main() {
    let (orders, _) = sources();
    let _ = query! {
        orders as o window 1min tumbling where count() > 3 select count()
    };
}
