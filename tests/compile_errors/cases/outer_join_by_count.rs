include!("../shop.rs");

fn main() {
    let (orders, payments) = sources();
    let _ = query! {
        (orders window 3 events sliding) left join (payments window 1min sliding) on customer
        select orders.id
    };
}
