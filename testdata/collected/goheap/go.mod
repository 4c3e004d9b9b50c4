module goheap

go 1.24
