// One sum for each output, by 1 to 256 lanes: matrix-vector products, and pairwise and one-to-many
// distances. Memory is the limit here, so a lane asks for 16 words of each input before it uses one.
import product;

struct RowsPlan {
  uint items;       // Outputs; the columns run fastest, then the rows, then the batch.
  uint lane_bits;   // Of the lanes that share an output.
  uint across;      // Neighbouring threads take neighbouring outputs, not parts of one.
  uint run;         // Neighbouring elements that one lane takes: 1, 4, 8 or 16.
  uint wide_a;      // The strides let a run be one load.
  uint wide_b;
  uint span;        // Of the depth, for one group.
  uint splits;      // With more than one, `out` gets four partial sums for each.
  uint gathering;   // `a` holds such partial sums.
}

static const uint kQuads = 4;

void accumulate<A : INumber>(uint metric, bool gathering, vector<A, 4> x, vector<A, 4> y,
                             inout vector<A, 4> sums) {
  if (gathering) {
    sums += x;
  } else if (metric == kDot) {
    sums += x * y;
  } else if (metric == kCosine) {
    sums.x += total(x * y);
    sums.y += total(x * x);
    sums.z += total(y * y);
  } else if (metric == kSquaredEuclidean) {
    sums += (x - y) * (x - y);
  } else {
    [ForceUnroll] for (int e = 0; e < 4; ++e) sums[e] += A.differing_bits(x[e], y[e]);
  }
}

[shader("compute")] [numthreads(kThreads, 1, 1)]
void rows<A : INumber>(uint2 group : SV_GroupID, uint thread : SV_GroupIndex, Raw a, Raw b,
                       RWRaw out, uniform Product p, uniform RowsPlan plan) {
  let team = Team(thread, plan.lane_bits, plan.across != 0);
  let item = group.x * (kThreads >> plan.lane_bits) + team.index;
  let start = Index(group.y) * Index(plan.span);
  let count = uint(min(p.depth.value - start, Index(plan.span)));
  let end = item < plan.items ? count : 0;
  let place = p.locate(item);
  let x = Reader(a, p.a, place.a + start * p.a.depth.value, p.a.depth.value);
  let y = Reader(b, p.b, place.b + start * p.b.depth.value, p.b.depth.value);
  let wide_a = plan.wide_a != 0 && x.starts_aligned(plan.run);
  let wide_b = plan.wide_b != 0 && y.starts_aligned(plan.run);

  var sums = vector<A, 4>(A(0));
  for (uint first = 0; first < count;) {
    // A last run that is cut short is read element by element.
    let whole = (count & (plan.run - 1)) == 0 || first + kQuads * team.lanes * plan.run <= count;
    let run = whole && wide_a && wide_b ? plan.run : min(plan.run, 4);
    let quad_gap = team.lanes * max(run, 4);
    let element_gap = run == 1 ? team.lanes : 1;
    let k = first + team.lane * run;
    var xs = x.fetch<A, kQuads>(k, end, quad_gap, element_gap, whole && wide_a ? run : 1);
    var ys = y.fetch<A, kQuads>(k, end, quad_gap, element_gap, whole && wide_b ? run : 1);
    for (uint used = 0; used < run; used += 4) {
      [unroll] for (uint q = 0; q < kQuads; ++q) {
        accumulate(p.metric, plan.gathering != 0, x.take<A>(xs[q], whole && wide_a),
                   y.take<A>(ys[q], whole && wide_b), sums);
      }
    }
    first += kQuads * quad_gap;
  }
  sums = team.sum(sums);
  if (team.lane != 0 || item >= plan.items) return;

  var at = place.out;
  uint results = 1;
  if (plan.splits > 1) {
    at = (Index(item) * Index(plan.splits) + Index(group.y)) * 4;
    results = 4;
  } else {
    sums.x = p.metric == kCosine ? A.cosine_distance(sums.x, sums.y, sums.z) : total(sums);
  }
  for (uint e = 0; e < results; ++e, sums = sums.yzwx) store(out, p.out.dtype, at + Index(e), sums.x);
}
