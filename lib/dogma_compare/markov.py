from dogma_evaluator.genomic.markov import Markov

__all__ = ["Markov"]
