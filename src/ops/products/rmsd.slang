// RMSD in up to three passes over the points: their centres, their covariance, and what is left
// after the best rotation. Taking the last from the covariance's eigenvalue, as is usual, would
// lose half of the digits for sets that nearly match.
#include "pairs.slang"

struct Plan {
  Wide axes[2];  // From a point's x to its y.
  uint log_lanes;
  uint aligned;
  uint span;    // Of the points, for one group.
  uint splits;  // With more than one, each pass is a dispatch, and leaves its sums in `partials`.
  uint pass;    // Those before it are then in `earlier`, which is the same view.
  uint unused;
}

typealias Point = vector<Number, 3>;

static const uint kCentres = 0, kCovariance = 1, kResidual = 2, kPasses = 3;
static const int kSums = 9;

// One Jacobi rotation, which zeroes m[P][Q]. The rows of `v` become the eigenvectors.
[ForceInline]
void rotate<let P : int, let Q : int>(inout Number4 m[4], inout Number4 v[4]) {
  let off = m[P][Q];
  if (abs(off) < 1e-18) return;
  let theta = (m[Q][Q] - m[P][P]) / (2 * off);
  let t = (theta < 0 ? Number(-1) : Number(1)) / (abs(theta) + sqrt(theta * theta + 1));
  let c = 1 / sqrt(t * t + 1);
  let s = t * c;
  let row = m[P];
  m[P] = c * row - s * m[Q];
  m[Q] = s * row + c * m[Q];
  let axis = v[P];
  v[P] = c * axis - s * v[Q];
  v[Q] = s * axis + c * v[Q];
  [ForceUnroll] for (int i = 0; i < 4; ++i) {
    let entry = m[i][P];
    m[i][P] = c * entry - s * m[i][Q];
    m[i][Q] = s * entry + c * m[i][Q];
  }
  m[P][Q] = 0;
  m[Q][P] = 0;
}

// Horn's method: the best rotation is the unit quaternion that is the greatest eigenvector of a
// matrix made of the covariance. No quaternion reflects, and Jacobi's method does not mind equal
// eigenvalues, which sets in a line have.
[ForceInline] void best_rotation(Point covariance[3], out Point turn[3]) {
  let sizes = max(max(abs(covariance[0]), abs(covariance[1])), abs(covariance[2]));
  let size = max(max(sizes.x, sizes.y), sizes.z);
  // A root at a time, since a GPU need not divide well by a number at either end of the range.
  let root = size > 0 ? sqrt(size) : 1;
  let x = covariance[0] / root / root;
  let y = covariance[1] / root / root;
  let z = covariance[2] / root / root;
  Number4 m[4] = {Number4(x.x + y.y + z.z, y.z - z.y, z.x - x.z, x.y - y.x),
            Number4(y.z - z.y, x.x - y.y - z.z, x.y + y.x, z.x + x.z),
            Number4(z.x - x.z, x.y + y.x, y.y - x.x - z.z, y.z + z.y),
            Number4(x.y - y.x, z.x + x.z, y.z + z.y, z.z - x.x - y.y)};
  Number4 v[4];
  [ForceUnroll] for (int i = 0; i < 4; ++i) {
    v[i] = Number4(0);
    v[i][i] = 1;
  }
  // Two pairs of axes, and then the axes change places. Three rounds meet every pair.
  for (int round = 0; round < (kNumber == kF64 ? 24 : 18); ++round) {
    rotate<0, 1>(m, v);
    rotate<2, 3>(m, v);
    m = {m[0].xzwy, m[2].xzwy, m[3].xzwy, m[1].xzwy};
    v = {v[0], v[2], v[3], v[1]};
  }
  var q = v[0];
  var greatest = m[0][0];
  [ForceUnroll] for (int i = 1; i < 4; ++i) {
    if (m[i][i] > greatest) {
      greatest = m[i][i];
      q = v[i];
    }
  }
  let u = q.yzw * (2 / total(q * q));
  let w = q.x;
  let r = q.yzw;
  turn[0] = Point(1 - u.y * r.y - u.z * r.z, u.x * r.y - u.z * w, u.x * r.z + u.y * w);
  turn[1] = Point(u.x * r.y + u.z * w, 1 - u.x * r.x - u.z * r.z, u.y * r.z - u.x * w);
  turn[2] = Point(u.x * r.z - u.y * w, u.y * r.z + u.x * w, 1 - u.x * r.x - u.y * r.y);
}

[ForceInline] Point point(PlaitRaw raw, uint type, Index at, Index axis) {
  return decode(fetch(raw, type, at, axis, 3), type).xyz;
}

[shader("compute")] [numthreads(kGroup, 1, 1)]
void rmsd(uint2 group : SV_GroupID, uint thread : SV_GroupIndex, PlaitRaw a, PlaitRaw b,
                     PlaitRaw earlier, PlaitRWRaw partials, PlaitRWRaw out, uniform Pairs p, uniform Plan plan) {
  let team = Team(thread, plan.log_lanes, false);
  let wanted = group.x * (kGroup >> plan.log_lanes) + team.index;
  let item = min(wanted, p.walk.rows - 1);
  let writes = team.lane == 0 && wanted == item;
  let place = p.walk.start_of(item);
  let start = Index(group.y) * Index(plan.span);
  let count = uint(min(p.depth.get() - start, Index(plan.span)));
  let points = Number(max(p.depth.get(), 1));

  // Points are measured from their set's first, so that a set far from the origin loses nothing.
  Point origin_a = 0, origin_b = 0, centre_a = 0, centre_b = 0;
  if (plan.aligned != 0) {
    origin_a = point(a, p.types[0], place[0], plan.axes[0].get());
    origin_b = point(b, p.types[1], place[1], plan.axes[1].get());
  }
  Point turn[3] = {};
  for (uint pass = plan.aligned != 0 ? kCentres : kResidual; pass < kPasses; ++pass) {
    Point sums[3] = {Point(0), Point(0), Point(0)};
    let kept = (Index(item) * Index(kPasses) + Index(pass)) * Index(plan.splits * kSums);
    if (pass < plan.pass) {
      for (uint split = team.lane; split < plan.splits; split += team.lanes) {
        [ForceUnroll] for (int i = 0; i < 3; ++i) {
          sums[i] += point(earlier, kNumber, kept + Index(split * kSums + 3 * i), 1);
        }
      }
    } else {
      for (uint n = team.lane; n < count; n += team.lanes) {
        let k = start + Index(n);
        var x = point(a, p.types[0], place[0] + k * p.steps[0].get(), plan.axes[0].get());
        var y = point(b, p.types[1], place[1] + k * p.steps[1].get(), plan.axes[1].get());
        x = (x - origin_a) - centre_a;
        y = (y - origin_b) - centre_b;
        if (pass == kCentres) {
          sums[0] += x;
          sums[1] += y;
        } else if (pass == kCovariance) {
          [ForceUnroll] for (int i = 0; i < 3; ++i) sums[i] += x[i] * y;
        } else {
          if (plan.aligned != 0) x = Point(dot(turn[0], x), dot(turn[1], x), dot(turn[2], x));
          sums[0] += (x - y) * (x - y);
        }
      }
    }
    for (uint i = 0; i < 3; ++i) {
      var sum = Point(0);
      if (i == 0 || pass != kResidual) sum = team.sum(Number4(sums[0], 0)).xyz;
      sums = {sums[1], sums[2], sum};
    }

    if (plan.splits > 1 && pass == plan.pass) {
      [ForceUnroll] for (int i = 0; i < 3; ++i) {
        put(partials, kNumber, kept + Index(group.y * kSums + 3 * i), 1, writes ? 3 : 0, Number4(sums[i], 0));
      }
      break;
    }
    if (pass == kCentres) {
      centre_a = sums[0] / points;
      centre_b = sums[1] / points;
    } else if (pass == kCovariance) {
      best_rotation(sums, turn);
    } else if (writes) {
      store(out, p.types[2], place[2], sqrt((sums[0].x + sums[0].y + sums[0].z) / points));
    }
  }
}
