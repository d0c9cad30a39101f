"""Networks: plain modules from feature blocks to embeddings, and the head that reads them."""
