//! Places on Earth and the distances between them.

use geo::{Distance, Haversine, Point};
use serde::{Deserialize, Serialize};
pub use uom::si::f64::Length;
use uom::si::length::{kilometer, meter};

/// A length in metres.
pub fn meters(count: f64) -> Length {
    Length::new::<meter>(count)
}

/// A length in kilometres.
pub fn kilometers(count: f64) -> Length {
    Length::new::<kilometer>(count)
}

/// A place on Earth.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Position(Point);

impl Position {
    /// From degrees north and degrees east.
    pub fn new(latitude: f64, longitude: f64) -> Self {
        Self(Point::new(longitude, latitude))
    }

    /// Degrees north.
    pub fn latitude(self) -> f64 {
        self.0.y()
    }

    /// Degrees east.
    pub fn longitude(self) -> f64 {
        self.0.x()
    }

    /// The great-circle distance: the short way round, also across the date line or a pole.
    pub fn distance_to(self, other: Self) -> Length {
        meters(Haversine.distance(self.0, other.0))
    }

    /// Whether the latitude is within ±90° and the longitude a number.
    pub fn is_on_earth(self) -> bool {
        self.latitude().abs() <= 90.0 && self.longitude().is_finite()
    }

    /// Metres from the Earth's centre along three axes. A straight line between two such points
    /// is never longer than the way over the surface, and knows no date line.
    pub(crate) fn in_space(self) -> [f64; 3] {
        let (north, ring) = self.latitude().to_radians().sin_cos();
        let (east, greenwich) = self.longitude().to_radians().sin_cos();
        [ring * greenwich, ring * east, north].map(|axis| axis * Haversine.radius())
    }
}

impl From<Point> for Position {
    fn from(point: Point) -> Self {
        Self(point)
    }
}

impl From<Position> for Point {
    fn from(position: Position) -> Self {
        position.0
    }
}

/// What may stand where a distance is wanted.
#[diagnostic::on_unimplemented(
    message = "expected a distance, found `{Self}`",
    note = "write `100m` or `5km` in `query!`, or call `meters` or `kilometers`"
)]
pub trait IntoLength {
    /// The distance.
    fn into_length(self) -> Length;
}

#[diagnostic::do_not_recommend]
impl IntoLength for Length {
    fn into_length(self) -> Length {
        self
    }
}
