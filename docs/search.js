// Sphinx's own weights, except that pages of the manual come first and C++ parameters last.
var Scorer = {
  score: ([page, , , description, score]) => {
    if (/parameter,/.test(description ?? "")) return score - 100;
    return page.startsWith("docs/") ? score + 30 : score;
  },
  objNameMatch: 11,
  objPartialMatch: 6,
  objPrio: { 0: 15, 1: 5, 2: -5 },
  objPrioDefault: 0,
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,
};
