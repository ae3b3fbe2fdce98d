- insert:
    - id: computer-board
      name: computer-board-dsh
