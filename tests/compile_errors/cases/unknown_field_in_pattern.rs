include!("../shop.rs");

fn main() {
    let (orders, payments) = sources();
    let _ = query! {
        pattern within 15min { o: orders -> p: payments if p.order_id == o.id } select o.id
    };
}
