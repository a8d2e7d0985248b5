"""Risk scores by the analytic hierarchy process, with an RBF network (Li, Pei and Meng)."""
