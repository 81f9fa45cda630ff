include!("../shop.rs");

fn main() {
    let (orders, _) = sources();
    let _ = query! {
        orders window 1min select count()
    };
}
