"""Networks that predict a count or a measurement from inputs that rules select (Zhu, Chen, Ji, Zhang and Wu)."""
