include!("../shop.rs");

fn main() {
    let (orders, payments) = sources();
    let _ = query! {
        pattern by id within 15min { o: orders -> p: payments } select o.id
    };
}
