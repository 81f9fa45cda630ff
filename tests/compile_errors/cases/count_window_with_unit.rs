include!("../shop.rs");

fn main() {
    let (orders, _) = sources();
    let _ = query! {
        orders window 30s events sliding select count()
    };
}
