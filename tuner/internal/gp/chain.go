package gp

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/gonum"
	"gonum.org/v1/gonum/stat/distuv"
)

// levelVariance is the prior variance of the constant term.
const levelVariance = 1

var lapack gonum.Implementation

// terms holds the parts of the prior that depend on the amplitudes.
// Matrices over pairs of runs are packed lower triangles.
type terms struct {
	sum, product []float64
	lean         []float64
}

// chain samples the hyperparameters for one set of observations.
type chain struct {
	*Model
	observed []Observation
	n        int
	level    float64
	// y is log cost less level, with a draw in place of each bound.
	y              []float64
	gaps           [][]float64
	fixed, drifted []float64
	terms, spare   terms
	// factor is the Cholesky factor, and whitened the residual solved by it, of the latest evaluation.
	factor, whitened []float64
	likelihood       float64
	strayed          []bool
}

func newChain(m *Model, observed []Observation) *chain {
	n := len(observed)
	pairs := n * (n + 1) / 2
	c := &chain{Model: m, observed: observed, n: n, gaps: make([][]float64, len(m.shapes)),
		factor: make([]float64, n*n), whitened: make([]float64, n)}
	for _, t := range []*terms{&c.terms, &c.spare} {
		*t = terms{make([]float64, pairs), slices.Repeat([]float64{1}, pairs), make([]float64, n)}
	}
	for _, o := range observed {
		c.level += o.Y / float64(n)
	}
	for i, a := range observed {
		c.y, c.strayed = append(c.y, a.Y-c.level), append(c.strayed, m.stray[a.Time])
		for _, b := range observed[:i+1] {
			fixed, drifted := float64(levelVariance), 0.0
			if a.Block == b.Block {
				drifted = math.Exp(-math.Abs(float64(a.Time-b.Time)) / driftRuns)
				if a.Block != observed[n-1].Block {
					fixed += blockSpread * blockSpread
				}
			}
			c.fixed, c.drifted = append(c.fixed, fixed), append(c.drifted, drifted)
		}
	}
	for _, k := range m.free {
		c.gaps[k] = make([]float64, 0, pairs)
		for i, a := range observed {
			row := m.shapes[k].gaps(a.Point[k])
			for _, b := range observed[:i+1] {
				c.gaps[k] = append(c.gaps[k], row[b.Point[k]])
			}
		}
		c.rescale(k, 0, m.amplitude[k])
	}
	c.likelihood = c.evaluate()
	return c
}

// rescale changes one knob's amplitude in the terms, and leaves the old terms in spare.
func (c *chain) rescale(k int, from, to float64) {
	c.terms, c.spare = c.spare, c.terms
	growth, before, after := to*to-from*from, share(from), share(to)
	sum, product, oldSum, oldProduct := c.terms.sum, c.terms.product, c.spare.sum, c.spare.product
	for i, gap := range c.gaps[k] {
		sum[i] = oldSum[i] + growth*(1-gap)
		product[i] = oldProduct[i] * (1 - after*gap) / (1 - before*gap)
	}
	for i := range c.observed {
		c.terms.lean[i] = c.spare.lean[i] + (to-from)*c.shapes[k].lean[c.observed[i].Point[k]]
	}
}

// evaluate factors the covariance and returns the log marginal likelihood, up to a constant.
func (c *chain) evaluate() float64 {
	n, at := c.n, 0
	joint, drift := c.joint*c.joint, c.drift*c.drift
	for i := range n {
		row := c.factor[i*n : i*n+i+1]
		fixed, sum, product, drifted := c.fixed[at:], c.terms.sum[at:], c.terms.product[at:], c.drifted[at:]
		for j := range row {
			row[j] = fixed[j] + sum[j] + joint*product[j] + drift*drifted[j]
		}
		at += len(row)
		shift, variance := c.disturbance(c.strayed[i])
		row[i] += variance
		c.whitened[i] = c.y[i] - c.terms.lean[i] - shift
	}
	if !lapack.Dpotf2(blas.Lower, n, c.factor, n) {
		return math.Inf(-1)
	}
	blas64.Implementation().Dtrsv(blas.Lower, blas.NoTrans, blas.NonUnit, n, c.factor, n, c.whitened, 1)
	likelihood := -floats.Dot(c.whitened, c.whitened) / 2
	for i := range n {
		likelihood -= math.Log(c.factor[i*n+i])
	}
	return likelihood
}

// disturbance returns the mean and variance of a run's noise.
func (c *chain) disturbance(stray bool) (mean, variance float64) {
	variance = c.noise*c.noise + leastNoise*leastNoise
	if stray {
		return strayMean, variance + straySpread*straySpread
	}
	return 0, variance
}

// accept is the Metropolis test of the change just made.
func (c *chain) accept(logPriorRatio float64) bool {
	likelihood := c.evaluate()
	if math.Log(c.rng.Float64()) < likelihood-c.likelihood+logPriorRatio {
		c.likelihood = likelihood
		return true
	}
	return false
}

// sweep updates every hyperparameter once, and leaves the factor of the new state.
func (c *chain) sweep() {
	c.updateRuns()
	for _, k := range c.free {
		c.updateAmplitude(k)
	}
	c.walk(&c.noise, noisePrior, 0.3)
	c.walk(&c.noise, noisePrior, 0.8)
	c.walk(&c.joint, jointPrior, 0.8)
	c.walk(&c.drift, driftPrior, 1.2)
	c.evaluate()
}

func (c *chain) walk(x *float64, prior logNormal, step float64) {
	old := *x
	*x = logNormal{old, step}.draw(c.rng)
	if !c.accept(prior.logDensity(*x) - prior.logDensity(old)) {
		*x = old
	}
}

// updateAmplitude proposes a step from the present amplitude, or a fresh draw from the
// prior, which is how a knob passes between mattering and not.
func (c *chain) updateAmplitude(k int) {
	const stepChance, step = 0.3, 0.7
	old, next, logPriorRatio := c.amplitude[k], inertAmplitude, 0.0
	if c.rng.Float64() < stepChance {
		if old != inertAmplitude {
			next = logNormal{old, step}.draw(c.rng)
			logPriorRatio = amplitudePrior.logDensity(next) - amplitudePrior.logDensity(old)
		}
	} else if c.rng.Float64() < c.shapes[k].relevance() {
		next = amplitudePrior.draw(c.rng)
	}
	if next == old {
		return
	}
	c.rescale(k, old, next)
	if c.accept(logPriorRatio) {
		c.amplitude[k] = next
	} else {
		c.terms, c.spare = c.spare, c.terms
	}
}

// updateRuns redraws, from what the other runs predict for each, whether it strayed and, if it
// was cut short, what it would have cost.
func (c *chain) updateRuns() {
	n := c.n
	weights, inverse := c.weights(), c.factor
	if !lapack.Dpotri(blas.Lower, n, inverse, n) {
		return
	}
	column := make([]float64, n)
	for i, o := range c.observed {
		for j := range n {
			column[j] = inverse[max(i, j)*n+min(i, j)]
		}
		miss, variance := weights[i]/column[i], 1/column[i]
		if o.AtLeast {
			predicted := distuv.Normal{Mu: c.y[i] - miss, Sigma: math.Sqrt(variance)}
			bound := o.Y - c.level
			tail := max(predicted.Survival(bound)*c.rng.Float64(), 1e-300)
			change := max(bound, predicted.Mu-predicted.Sigma*distuv.UnitNormal.Quantile(tail)) - c.y[i]
			c.y[i], miss = c.y[i]+change, miss+change
			floats.AddScaled(weights, change, column)
		}
		shift, growth, logOdds := strayMean, straySpread*straySpread, math.Log(strayChance/(1-strayChance))
		if c.strayed[i] {
			shift, growth, logOdds = -shift, -growth, -logOdds
		}
		logOdds += logNormalDensity(miss-shift, variance+growth) - logNormalDensity(miss, variance)
		if c.rng.Float64() < 1/(1+math.Exp(-logOdds)) {
			c.strayed[i] = !c.strayed[i]
			c.stray[o.Time] = c.strayed[i]
			scale := -growth / (1 + growth*column[i]) // Sherman and Morrison
			floats.AddScaled(weights, -shift, column)
			floats.AddScaled(weights, scale*weights[i], column)
			blas64.Implementation().Dsyr(blas.Lower, n, scale, column, 1, inverse, n)
		}
	}
	c.likelihood = c.evaluate()
}

func logNormalDensity(x, variance float64) float64 {
	return -(x*x/variance + math.Log(variance)) / 2
}

// weights returns the residual times the inverse of the covariance.
func (c *chain) weights() []float64 {
	w := slices.Clone(c.whitened)
	blas64.Implementation().Dtrsv(blas.Lower, blas.Trans, blas.NonUnit, c.n, c.factor, c.n, w, 1)
	return w
}

func (c *chain) sample() sample {
	s := sample{hyper: c.hyper, factor: slices.Clone(c.factor), weights: c.weights()}
	s.amplitude = slices.Clone(s.amplitude)
	for _, a := range s.amplitude {
		s.shares = append(s.shares, share(a))
	}
	return s
}
