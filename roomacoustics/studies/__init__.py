"""Studies beside room estimation. They are built from the other packages, which never import them."""
