//! Cutting polygons into triangles, concave ones too.

use earcut::Earcut;

use super::model::{Triangle, Vector};
use crate::error::{Error, Result};

/// One that crosses itself takes a time that grows faster than the square of this.
const MOST_CORNERS: usize = 10_000;

pub type Point = [f64; 3];

pub fn point([x, y, z, _]: Vector) -> Point {
    [x, y, z].map(f64::from)
}

pub fn minus(a: Point, b: Point) -> Point {
    [0, 1, 2].map(|axis| a[axis] - b[axis])
}

pub fn dot(a: Point, b: Point) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub fn cross(a: Point, b: Point) -> Point {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// At right angles to a triangle, and as long as twice its area.
pub fn facing(a: Point, b: Point, c: Point) -> Point {
    cross(minus(b, a), minus(c, a))
}

/// The same direction with a length of 1, if it has one.
pub fn unit(vector: Point) -> Option<Vector> {
    let length = dot(vector, vector).sqrt();
    let [x, y, z] = vector.map(|lane| (lane / length) as f32);
    length.is_normal().then_some([x, y, z, 0.0])
}

pub fn check_size(corners: usize) -> Result<()> {
    if corners > MOST_CORNERS {
        return Err(Error::invalid(format!("a polygon may have up to {MOST_CORNERS} corners, and this has {corners}")));
    }
    Ok(())
}

/// Gives the triangles of some polygons, and for each the index of its polygon. `corners` has the vertices of one
/// polygon after another, and `sizes` how many each has. One with fewer than three gives none.
pub fn triangulate(positions: &[Vector], mut corners: &[u32], sizes: &[u32]) -> (Vec<Triangle>, Vec<u32>) {
    let (mut triangles, mut polygons, mut cutter) = (Vec::new(), Vec::new(), Earcut::new());
    for (polygon, &size) in (0..).zip(sizes) {
        let own = corners.split_off(..size as usize).unwrap_or_default();
        let at = |corner: usize| point(positions[own[corner] as usize]);
        let mut add = |[a, b, c]: [usize; 3]| {
            triangles.push([own[a], own[b], own[c], 0]);
            polygons.push(polygon);
        };
        match own.len() {
            ..3 => {}
            3 => add([0, 1, 2]),
            4 => {
                // The halves face opposite ways if their diagonal lies outside.
                let agreement = |[a, b, c, d]: [Point; 4]| dot(facing(a, b, c), facing(a, c, d));
                let usual = agreement([0, 1, 2, 3].map(at));
                let is_turned = usual <= 0.0 && agreement([1, 2, 3, 0].map(at)) > usual;
                for half in if is_turned { [[1, 2, 3], [1, 3, 0]] } else { [[0, 1, 2], [0, 2, 3]] } {
                    add(half);
                }
            }
            size => {
                let ears = cut_ears(&mut cutter, &(0..size).map(at).collect::<Vec<_>>());
                for ear in ears.unwrap_or_else(|| (2..size).map(|last| [0, last - 1, last]).collect()) {
                    add(ear);
                }
            }
        }
    }
    (triangles, polygons)
}

/// `None` for a polygon with no area, or with a corner that is not finite.
fn cut_ears(cutter: &mut Earcut<f64>, points: &[Point]) -> Option<Vec<[usize; 3]>> {
    let fan = points[1..].windows(2).map(|pair| facing(points[0], pair[0], pair[1]));
    let normal = fan.fold([0.0; 3], |sum, more| [0, 1, 2].map(|axis| sum[axis] + more[axis]));
    unit(normal)?;
    let across = (0..3).max_by(|&a, &b| normal[a].abs().total_cmp(&normal[b].abs()))?;
    let mut indices = Vec::<usize>::new();
    cutter.earcut(points.iter().map(|point| [point[(across + 1) % 3], point[(across + 2) % 3]]), &[], &mut indices);
    let mut ears = indices.as_chunks().0.to_vec();
    // They all turn the same way, which need not be the polygon's.
    if ears.iter().map(|&[a, b, c]| dot(normal, facing(points[a], points[b], points[c]))).sum::<f64>() < 0.0 {
        ears = ears.into_iter().map(|[a, b, c]| [a, c, b]).collect();
    }
    (!ears.is_empty()).then_some(ears)
}

/// The triangles of a strip, but for those with a repeated corner, which only join one run to the next.
pub fn of_strip(strip: &[u32]) -> impl Iterator<Item = Triangle> {
    let triangle = |(index, &[a, b, c]): (usize, &[u32; 3])| if index % 2 == 0 { [a, b, c, 0] } else { [a, c, b, 0] };
    strip.array_windows().enumerate().map(triangle).filter(|[a, b, c, _]| a != b && b != c && c != a)
}
